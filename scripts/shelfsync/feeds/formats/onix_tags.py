"""Maps the short tags of ONIX 2.1 and 3 to reference names, for the elements that are read."""

# A composite's short tag is its reference name in lower case.
_COMPOSITE_NAMES = """
    Header Product ProductIdentifier DescriptiveDetail CollateralDetail PublishingDetail ProductSupply
    Title TitleDetail TitleElement Contributor Language Subject MainSubject Measure TextContent OtherText
    SupportingResource ResourceVersion MediaFile Publisher Imprint Market SupplyDetail Stock
    Price PriceCondition PriceDate Tax Territory SalesRights NotForSale SalesRestriction PublishingDate
    MarketPublishingDetail MarketDate SupplyDate
"""
_SHORT_TAG_PAIRS = """
    ONIXmessage=ONIXMessage m184=DefaultLanguageOfText m185=DefaultPriceTypeCode x310=DefaultPriceType
    m186=DefaultCurrencyCode a001=RecordReference a002=NotificationType
    b221=ProductIDType b244=IDValue b004=ISBN b005=EAN13 b012=ProductForm
    b202=TitleType x409=TitleElementLevel x410=PartNumber b203=TitleText b030=TitlePrefix
    b031=TitleWithoutPrefix b029=Subtitle b028=DistinctiveTitle
    b034=SequenceNumber b035=ContributorRole b036=PersonName b037=PersonNameInverted b039=NamesBeforeKey
    b247=PrefixToKey b040=KeyNames b047=CorporateName
    b253=LanguageRole b252=LanguageCode b059=LanguageOfText
    x425=MainSubject b067=SubjectSchemeIdentifier b191=MainSubjectSchemeIdentifier b069=SubjectCode
    b070=SubjectHeadingText x315=MeasureType c093=MeasureTypeCode c094=Measurement c095=MeasureUnitCode
    x426=TextType d102=TextTypeCode d104=Text d101=MainDescription
    x436=ResourceContentType x435=ResourceLink f114=MediaFileTypeCode f117=MediaFileLink
    b291=PublishingRole b081=PublisherName b079=ImprintName
    j396=ProductAvailability j141=AvailabilityCode j350=OnHand j138=SupplyToCountry
    x462=PriceType j148=PriceTypeCode j261=PriceQualifier j263=MinimumOrderQuantity j151=PriceAmount
    j152=CurrencyCode x472=TaxRatePercent j154=TaxRatePercent1 x449=CountriesIncluded b251=CountryCode
    x463=PriceConditionType x476=PriceDateRole b306=Date j161=PriceEffectiveFrom j162=PriceEffectiveUntil
    j260=DateFormat j239=PricePer j158=TaxRatePercent2 x546=TaxExempt x536=Reserved x502=Proximity
    x450=RegionsIncluded x451=CountriesExcluded x452=RegionsExcluded j303=Territory j304=CountryExcluded
    j397=SupplyToTerritory j140=SupplyToCountryExcluded b089=SalesRightsType x456=ROWSalesRightsType
    b090=RightsCountry b388=RightsTerritory b381=SalesRestrictionType b324=StartDate b325=EndDate
    b394=PublishingStatus j407=MarketPublishingStatus x448=PublishingDateRole j408=MarketDateRole
    x461=SupplyDateRole b003=PublicationDate j142=ExpectedShipDate j143=OnSaleDate x587=MarketReference
"""

REFERENCE_NAME_BY_SHORT_TAG = {name.lower(): name for name in _COMPOSITE_NAMES.split()} | dict(
    pair.split("=") for pair in _SHORT_TAG_PAIRS.split()
)
